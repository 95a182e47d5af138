"""`python -m nightcast`."""

import sys

from nightcast.cli.main import main

sys.exit(main())
