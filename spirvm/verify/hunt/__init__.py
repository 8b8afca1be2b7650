"""Generates programs, holds each build of them to an oracle, and reduces what fails."""
