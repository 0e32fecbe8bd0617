<?php
require __DIR__ . '/../echo.php';
