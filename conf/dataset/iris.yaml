name: iris
title: Iris
bundled: load_iris
