"""One module per benchmark suite, each with the entry point `run_suite(options, report)`."""
