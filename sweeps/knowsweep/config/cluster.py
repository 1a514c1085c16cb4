"""Where a sweep runs: the `cluster` config group."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, StringConstraints

from knowsweep.settings import Settings

type Line = Annotated[str, StringConstraints(pattern=r"^[^\r\n]*$")]


class Local(Settings):
    kind: Literal["local"] = "local"


class RayCluster(Settings):
    kind: Literal["ray"]
    address: str
    autoscaling: bool = False
    runs: str = "~/knowsweep-runs"  # on the head node, for submitted sweeps


class Slurm(Settings):
    kind: Literal["slurm"]
    nodes: PositiveInt = 1
    cpus: PositiveInt
    gpus: NonNegativeInt = 0
    memory_gb: PositiveInt | None = None
    minutes: PositiveInt
    partition: Line | None = None
    account: Line | None = None
    requeues: NonNegativeInt = 10
    options: dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z-]*$")], Line | int | bool] = {}  # noqa: RUF012


type ClusterSettings = Annotated[Local | RayCluster | Slurm, Field(discriminator="kind")]
