"""Everything that a user can do, written once: the commands and `NormScaler` call it too."""
