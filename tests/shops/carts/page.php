<?php
// A page of `size` bytes that needs no session.

echo str_repeat('x', (int) ($_GET['size'] ?? 2000));
