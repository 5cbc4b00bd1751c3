"""Gathers the commands, and turns the ways that they end into exit statuses."""

import signal
from collections.abc import Sequence

import click

from .._support.runtime import info as installation
from .commands import audit, index, info, monitor, pairs, plan, project, search, tune
from .statuses import CLOSED_PIPE, INTERRUPTED


@click.group(
    commands=[
        each.command for each in (plan, project, audit, tune, monitor, index, search, pairs, info)
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    invoke_without_command=True,
    subcommand_metavar="COMMAND [ARGS]...",
)
@click.version_option(installation()["version"], message="jlsketch %(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Johnson-Lindenstrauss random projections of vectors in files.

    The exit status is 0 for success, 1 for a missed target and 2 for a mistake.

    \b
    Examples:
      jlsketch plan --points 1000000 --eps 0.2
      jlsketch project in.npy out.npy --components 512 --seed 7 --save-map map.json
      jlsketch audit in.npy --map map.json --report audit.html
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def run(args: Sequence[str] | None) -> int:
    # `kill` and a closed terminal remove unfinished files, as Ctrl-C does.
    names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    usual = {
        ending: signal.getsignal(ending) for ending in (getattr(signal, name) for name in names)
    }
    endings = [
        each for each in usual if usual[each] in (signal.SIG_DFL, signal.default_int_handler)
    ]

    def interrupt(*_: object) -> None:
        for ending in endings:  # a second one would interrupt the clean-up
            signal.signal(ending, signal.SIG_IGN)
        raise KeyboardInterrupt

    for ending in endings:
        signal.signal(ending, interrupt)
    try:
        return int(app.main(args, "jlsketch", standalone_mode=False) or 0)
    except click.ClickException as error:
        raise ValueError(error.format_message()) from error
    except click.Abort:
        return INTERRUPTED
    except SystemExit as exit:
        if exit.code == 1:  # the one way that click itself ends here
            return CLOSED_PIPE
        raise
    finally:
        for ending in endings:
            signal.signal(ending, usual[ending])
