package bench

// kernelCounts is the kernel's account of this process's reads, or nil if it gives none.
type kernelCounts struct {
	ReadCalls   int64 `json:"read_calls"`
	ReadBytes   int64 `json:"read_bytes"` // that those calls returned
	DeviceBytes int64 `json:"device_bytes"`

	textBytes int64 // the length of the text that held these counts
}

func (k *kernelCounts) since(before *kernelCounts) *kernelCounts {
	if k == nil || before == nil {
		return nil
	}
	// Fetching the earlier counts took one read call.
	return &kernelCounts{
		ReadCalls:   k.ReadCalls - before.ReadCalls - 1,
		ReadBytes:   k.ReadBytes - before.ReadBytes - before.textBytes,
		DeviceBytes: k.DeviceBytes - before.DeviceBytes,
	}
}

// source is where the kernel got the blocks that the store read.
type source string

const (
	fromUnknown   source = "unknown"
	fromPageCache source = "page cache"
	fromDevice    source = "device"
	fromBoth      source = "both"
)

// sourceOf goes by the kernel's counts, because --cold may not have worked.
func sourceOf(passes []*pass, cold bool) source {
	var asked, fetched int64
	for _, p := range passes {
		if p.Kernel == nil {
			return fromUnknown
		}
		asked += p.BytesRead
		fetched += p.Kernel.DeviceBytes
	}
	switch {
	case fetched <= asked/100:
		return fromPageCache
	case cold && fetched >= asked:
		// The device delivers whole pages, so without --cold this proves nothing.
		return fromDevice
	default:
		return fromBoth
	}
}

func (s source) note(cold bool) string {
	switch {
	case s == fromUnknown:
		return "This system does not say whether the page cache or the device served the reads."
	case s == fromDevice:
		return "The device served these reads: the kernel fetched all their bytes from it."
	case cold:
		return "Despite --cold, the kernel did not count every read as coming from a device."
	case s == fromBoth:
		return "Some reads came from the device, the rest from the page cache. Try --cold."
	default:
		return "The page cache served these reads. Use --cold to make them come from the device."
	}
}
