"""From items to a file: each key gathers in a `Field`, and a layout's writer stores the fields."""
