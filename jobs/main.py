"""For spark-submit: any `notegram` command, given as the first argument."""

import sys

from notegram.cli import main

sys.exit(main())
