"""`jlsketch plan`."""

from typing import TYPE_CHECKING, Any

import click

import jlsketch as jl

from .. import options
from ..choice import check_parameters
from ..display import facts, show
from ..messages import flag

if TYPE_CHECKING:
    from ...planning import Plan


@click.command("plan")
@click.option("--points", "n_points", type=options.COUNT, help="Keep this many points' distances.")
@click.option("--subspace-dim", type=options.COUNT, help="Or keep a subspace of this dimension.")
@click.option("--eps", type=float, help="The distortion of squared distances to allow.")
@click.option("--components", "-k", "n_components", type=options.COUNT, help="Or find the eps.")
@click.option("--delta", type=float, help="The chance of failure to allow.  [default: 0.01]")
@click.option("--features", "n_features", type=options.COUNT, help="The width of your vectors.")
@click.option("--family", type=options.FAMILY, default="gaussian", show_default=True)
@options.family_parameters
@click.option("--bound", help="Use this bound, not the best one.")
@options.as_json
def command(
    n_points: int | None,
    subspace_dim: int | None,
    eps: float | None,
    n_components: int | None,
    delta: float | None,
    n_features: int | None,
    family: str,
    bound: str | None,
    as_json: bool,
    **params: Any,
) -> None:
    """Find the fewest components that are proven to keep distances.

    \b
    Examples:
      jlsketch plan --points 1000000 --eps 0.2
      jlsketch plan --points 50000 --components 1024 --family sparsejl --features 100000
    """
    if (eps is None) == (n_components is None):
        raise ValueError("give one of --eps and --components: the plan finds the other")
    if (n_points is None) == (subspace_dim is None):
        raise ValueError("give one of --points and --subspace-dim")
    check_parameters(family, options.given(**params))
    plan = jl.plan(
        n_points=n_points,
        subspace_dim=subspace_dim,
        eps=eps,
        n_components=n_components,
        n_features=n_features,
        family=family,
        bound=bound,
        **options.given(delta=delta, **params),
    )
    covered = _covered_command(plan)
    figures = {"family": plan.family, "components": plan.n_components, **plan.params}
    figures |= {"eps": plan.eps and str(plan.eps), "delta": str(plan.delta), "bound": plan.bound}
    show(
        as_json,
        plan.to_dict() | {"command": covered},
        facts(figures),
        plan.message,
        f"The proof covers:\n  {covered}" if covered else "",
    )


def _covered_command(plan: "Plan") -> str | None:
    if plan.bound is None or plan.obstacle(plan.n_features):
        return None
    # Some proofs depend on the width, so the command refuses files of any other.
    shape = options.given(components=plan.n_components, width=plan.n_features)
    settings = {"family": plan.family, **shape, **plan.params}
    flags = " ".join(f"{flag(name)} {value}" for name, value in settings.items())
    return f"jlsketch project in.npy out.npy {flags} --save-map map.json"
