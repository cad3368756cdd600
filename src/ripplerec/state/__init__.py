"""A saved generation plus its log: updates, forgetting, saving and refreshing."""
