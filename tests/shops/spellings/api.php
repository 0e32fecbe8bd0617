<?php
require __DIR__ . '/reading.php';

report([units((array) (json_body()['my_cart'] ?? []), 'id', 'num')]);
