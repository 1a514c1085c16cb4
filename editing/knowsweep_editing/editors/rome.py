"""ROME (Meng et al. 2022)."""

from knowsweep_editing.editors.memit import Memit as Memit
from knowsweep_editing.editors.memit import Rome as Rome
