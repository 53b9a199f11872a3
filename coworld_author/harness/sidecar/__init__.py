"""Our stand-in for the sidecar, the proxy through which hosted programs call a language model."""
