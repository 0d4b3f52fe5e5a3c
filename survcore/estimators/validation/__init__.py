"""How well predicted risks agree with what happened."""
