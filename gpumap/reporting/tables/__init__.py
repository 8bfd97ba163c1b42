"""Tables: Table III and its companions, those that a study configures, and their markup."""
