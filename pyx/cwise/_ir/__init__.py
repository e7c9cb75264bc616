"""The graph of pending steps that both back ends take, and its split into passes."""
