"""What people and lab systems read: explanations, reports and exports."""
