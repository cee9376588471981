"""The digest behind `fingerprint`. Its encoding reaches disk, and is specified in the manual."""
