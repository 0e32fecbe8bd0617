//! A stream socket of either family.

use std::io;

use tokio::net::{TcpStream, UnixStream};
use tokio_util::either::Either;

use crate::config::Address;

pub type Socket = Either<TcpStream, UnixStream>;

pub async fn connect(address: &Address) -> io::Result<Socket> {
    match address {
        Address::Tcp(address) => {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            Ok(Either::Left(stream))
        }
        Address::Unix(path) => UnixStream::connect(path).await.map(Either::Right),
    }
}
