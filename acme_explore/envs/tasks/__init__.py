"""The built-in tasks: mazes, Adroit, COG, MiniGrid, locomotion and chains of subtasks."""
