"""From time stamps, however they are written, to places on a regular clock."""
