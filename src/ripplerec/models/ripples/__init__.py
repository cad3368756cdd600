"""What RippleNet and NRH share: ripple sets, one network, its training and its scorer."""
