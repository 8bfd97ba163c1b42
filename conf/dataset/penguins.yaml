name: penguins
title: Penguins
ignore: [island, sex]  # the four measurements remain
drop_incomplete: true
openml:
  id: 42585
