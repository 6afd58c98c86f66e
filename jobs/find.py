"""For spark-submit: `notegram find`, with the same arguments."""

import sys

from notegram.cli import main

sys.exit(main(["find", *sys.argv[1:]]))
