"""What each verb does with a table and its statistics: one package for each."""
