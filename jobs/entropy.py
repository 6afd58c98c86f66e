"""For spark-submit: `notegram entropy`, with the same arguments."""

import sys

from notegram.cli import main

sys.exit(main(["entropy", *sys.argv[1:]]))
