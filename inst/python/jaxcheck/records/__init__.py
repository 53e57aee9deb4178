"""What every rule is made of. No rule lives here."""
