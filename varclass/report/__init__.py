"""What people and lab systems read: evaluations, explanations, reports and exports."""
