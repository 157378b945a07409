from jaxzero.cli.main import main

raise SystemExit(main())
