"""RippleNet, and the parts of it that NRH builds on."""
