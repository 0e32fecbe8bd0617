<?php
require __DIR__ . '/reading.php';

$readings = [];
foreach (sources() as $for_item) {
    foreach (sources() as $for_quantity) {
        $line = ['id' => $for_item['item_id'] ?? 0, 'num' => $for_quantity['item_num'] ?? 1];
        $readings[] = units([$line], 'id', 'num');
    }
}
report($readings);
