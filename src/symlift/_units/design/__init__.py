"""From a table with units to a regression problem without them (Buckingham's π theorem)."""
