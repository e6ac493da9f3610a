"""From text to stored search features, and the index of one scope that is built from them."""
