"""For spark-submit: `notegram ingest`, with the same arguments."""

import sys

from notegram.cli import main

sys.exit(main(["ingest", *sys.argv[1:]]))
