"""What every record is made of. No record lives here."""
