"""What YAML needs beyond PyYAML: limits, duplicate checks and tags that are read as data."""
