"""Recording from frameworks. Each package needs the extra of its name; see docs/integrations.md."""
