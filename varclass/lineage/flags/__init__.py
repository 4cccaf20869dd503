"""Why a genome needs a second look."""
