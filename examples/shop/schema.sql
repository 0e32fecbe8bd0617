-- Loading this again resets the shop.
DROP TABLE IF EXISTS orders, products;

CREATE TABLE products (
    id INT PRIMARY KEY,
    name VARCHAR(100) NOT NULL,
    description VARCHAR(255) NOT NULL,
    price DECIMAL(10, 2) NOT NULL,
    stock INT NOT NULL
);

CREATE TABLE orders (
    id INT PRIMARY KEY AUTO_INCREMENT,
    uid BIGINT NOT NULL,
    product_id INT NOT NULL,
    num INT NOT NULL,
    status ENUM('unpaid', 'paid', 'cancelled') NOT NULL DEFAULT 'unpaid',
    created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    KEY (uid)
);

INSERT INTO products VALUES
    (1001, 'Comet X phone', 'The launch edition, at half price while stock lasts.', 299.00, 100),
    (2001, 'Comet X case', 'Soft, slim and always in stock.', 19.00, 100000);
