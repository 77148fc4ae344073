"""The browser app that `hf-surg demo` and a Space both run. `server.serve` starts it."""
