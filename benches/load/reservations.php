<?php
// Prints reservations as they are stored: as rows of the ledger's file, or as commands for Redis.
// Usage: reservations.php file|redis ITEM STATE=COUNT...

const HASH = 'stockgate:{shop}:ledger';

ob_start(null, 1 << 16);
[, $store, $item] = $argv;
$serial = 0;
$start = (time() - 3000) * 1000;
foreach (array_slice($argv, 3) as $argument) {
    [$state, $count] = explode('=', $argument);
    for (; $count > 0; $count--) {
        $at = $start + ++$serial;
        $id = sprintf('r%011x00000001%04x', $at, $serial & 0xffff);
        $reservation = [
            'item' => ['sale' => 'phones', 'id' => $item], 'buyer' => "$serial", 'units' => 1, 'state' => $state,
            'address' => long2ip(0x0a000000 + $serial), 'at' => $at, 'owner' => 'shop-1-a1b2c3',
            'deadline' => $at + 7200000,
        ] + ($state === 'sold' ? ['order' => "A$serial"] : []);
        $json = json_encode(['id' => $id, 'version' => 2, 'changed' => $at, 'record' => compact('reservation')]);
        if ($store === 'file') {
            echo "$id\t$json\t", crc32($json), "\n";
        } else {
            $address = $state === 'sold' ? '' : "c:a$reservation[address] 1";
            echo 'HSET ', HASH, " r:$id '$json' \"c:bphones/$item\\t$serial\" 1 $address\r\n";
        }
    }
}
if ($store === 'redis') {
    echo 'HINCRBY ', HASH, " c:fphones/$item -$serial\r\n";
}
