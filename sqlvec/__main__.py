"""`python -m sqlvec` is the `sqlvec` command."""

from sqlvec.repl.cli import main

raise SystemExit(main())
