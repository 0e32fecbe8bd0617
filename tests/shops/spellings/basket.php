<?php
require __DIR__ . '/reading.php';

report(array_map(fn ($source) => units((array) ($source['my_cart'] ?? []), 'id', 'num'), sources()));
