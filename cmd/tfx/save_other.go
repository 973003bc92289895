//go:build !unix

package main

import "os"

func saveRequests() <-chan os.Signal { return nil }
