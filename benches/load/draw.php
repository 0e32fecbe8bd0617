<?php
// Prints a published draw of as many entrants as the argument says.

declare(strict_types=1);

ini_set('memory_limit', '1G');
$seed = random_bytes(32);
$order = [];
for ($left = (int) $argv[1]; $left > 0; $left--) {
    $name = random_bytes(12);
    $order[hash('sha256', $seed . $name, true)] = bin2hex($name);
}
ksort($order, SORT_STRING);
$draw = ['sale' => 'phones', 'commitment' => hash('sha256', $seed), 'seed' => bin2hex($seed)];
echo json_encode($draw + ['order' => array_values($order)]);
