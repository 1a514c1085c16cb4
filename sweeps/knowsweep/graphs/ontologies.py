"""OBO ontologies, the Human Phenotype Ontology, and the disease graph of QA-GNN (Yasunaga et al. 2021)."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.graphs.graph import GraphBuilder
from knowsweep.graphs.names import name_key
from knowsweep.io.fields import Fields, parse_rows
from knowsweep.io.files import open_text, reading
from knowsweep.io.rows import read_rows

_DISEASE_RELATIONS = {
    "0": "belongs_to_the_category_of",
    "1": "is_a_category",
    "2": "may_cause",
    "3": "is_a_subtype_of",
    "4": "is_a_risk_factor_of",
    "6": "is_associated_with",
    "10": "may_contraindicate",
    "12": "interacts_with",
    "16": "belongs_to_the_drug_family_of",
    "17": "belongs_to_drug_super-family",
    "18": "is_a_vector_for",
    "20": "may_be_allelic_with",
    "26": "see_also",
    "30": "is_an_ingredient_of",
    "233": "may_treat",
}
# By an annotation's aspect. The others qualify a phenotype or give a disease's history.
_HPO_RELATIONS = {"P": "has_phenotype", "I": "has_inheritance", "C": "has_course"}
_EXACT_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)+)"\s+EXACT')


def read_obo(graph: GraphBuilder, path: Path) -> None:
    """Obsolete terms are left out. So are broad, narrow and related synonyms, which name other things."""
    import obonet  # noqa: PLC0415 (it imports networkx, which is slow)

    try:
        with reading(path), open_text(path) as stream:
            ontology = obonet.read_obo(stream)
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not an OBO file: {error}") from None
    for identifier, term in ontology.nodes(data=True):
        node = graph.node(identifier)
        node.name, node.kind = term.get("name", "").strip(), term.get("namespace", "").strip()
        synonyms = map(_EXACT_SYNONYM.match, term.get("synonym", ()))
        node.aliases = [re.sub(r"\\(.)", r"\1", found[1]) for found in synonyms if found]
    for head, tail, relation in ontology.edges(keys=True):
        graph.edge(head, relation, tail)


def read_hpo(graph: GraphBuilder, ontology: Path, annotations: Path) -> None:
    """A disease is known by its name, since OMIM and Orphanet each give it an id."""
    read_obo(graph, ontology)

    def add(fields: Fields) -> None:
        name, phenotype = fields.text("disease_name"), fields.text("hpo_id")
        relation = _HPO_RELATIONS.get(fields.text("aspect").upper())
        if relation and not fields.text("qualifier", False):  # the only one is NOT
            node = graph.node(identifier := f"disease:{name_key(name)}")
            node.name, node.kind = node.name or name, "disease"
            graph.edge(identifier, relation, phenotype)

    columns = ("disease_name", "qualifier", "hpo_id", "aspect")
    rows = read_rows(annotations, set(columns).issubset, f"the columns {', '.join(columns)}", any_size=True)
    parse_rows(annotations, rows, add, harmless=re.compile(".*"))


def read_disease_graph(graph: GraphBuilder, names: Path, relations: Path) -> None:
    for name, (identifier, preferred) in _lists(names, 2).items():
        node = graph.node(identifier)
        node.aliases.append(name)
        node.name = name if preferred == "1" else node.name or name
    for head, tail, code in _lists(relations, 3).values():
        graph.edge(head, _DISEASE_RELATIONS.get(code, code), tail)


def _lists(path: Path, width: int) -> dict[str, Any]:
    with suppress(ValueError, AttributeError, TypeError, RecursionError):
        lists = {key: list(map(str, value)) for key, value in json.loads(path.read_bytes()).items()}
        if all(len(value) == width for value in lists.values()):
            return lists
    raise InputError(f"{path} is not a JSON object of lists of {width}, as QA-GNN publishes it.")
