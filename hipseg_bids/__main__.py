import sys

from hipseg_bids.cli.main import main

sys.exit(main())
