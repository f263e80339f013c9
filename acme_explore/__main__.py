import sys

from acme_explore.cli.main import main

sys.exit(main())
