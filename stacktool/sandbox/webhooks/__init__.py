"""Telling others what happened: payloads, and their delivery."""
