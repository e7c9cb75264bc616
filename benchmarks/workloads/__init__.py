"""The code that is timed, and its inputs."""
