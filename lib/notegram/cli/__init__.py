"""The `notegram` command."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from notegram.cli.messages import print_notice
from notegram.cli.parser import parse_arguments
from notegram.errors import NotegramError

_INTERRUPT_EXIT_STATUS = 130
_GC_ALLOCATION_THRESHOLD = 500_000


def run_process() -> NoReturn:
    """Run the command in `sys.argv` as the whole process, and exit with its status."""
    # Importing the libraries creates many long-lived objects and almost no garbage.
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    exit_status = main()
    gc.freeze()  # skips the collections at interpreter shutdown
    sys.exit(exit_status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or in `sys.argv`, and return its exit status."""
    # Spark runs one process per core, and no kernel gains from BLAS threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
        options.handler(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (NotegramError, OSError) as error:
        print_notice(str(error))
        return 1
    except KeyboardInterrupt:
        print_notice("interrupted; run the same command to resume")
        return _INTERRUPT_EXIT_STATUS
    return 0
