"""The cases that make_mindir_fixtures.py exports."""
