"""The one pipeline that shrinks, explains, saves and reloads a failure."""
