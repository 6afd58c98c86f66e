"""For spark-submit: `notegram run`, with the same arguments."""

import sys

from notegram.cli import main

sys.exit(main(["run", *sys.argv[1:]]))
