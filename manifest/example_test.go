package manifest_test

import (
	"fmt"
	"log"

	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

// Create a manifest, and load it again.
func Example() {
	fsys := vfs.NewMem()
	err := manifest.Create(fsys, ".", &manifest.Edit{
		Logs:  []manifest.Log{{Number: 3}},
		Added: []manifest.Table{{Number: 2, Level: 6, Smallest: []byte("apple"), Largest: []byte("lime")}},
	})
	if err != nil {
		log.Fatal(err)
	}
	_, store, err := manifest.Load(fsys, ".")
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range store.Added {
		fmt.Printf("%s has %s to %s\n", manifest.FileName(t.Number, manifest.TableExt), t.Smallest, t.Largest)
	}
	// Output: 000002.sst has apple to lime
}
