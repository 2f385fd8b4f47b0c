package hetzner

// router maps "METHOD /path" to its handler.
type router map[string]handler

// routes lists everything that the API models.
func routes() router {
	r := router{
		"GET /actions":      listActions,
		"GET /actions/{id}": getAction,

		"GET /locations":                locationShelf.listSorted,
		"GET /locations/{id}":           locationShelf.get,
		"GET /server_types":             listServerTypes,
		"GET /server_types/{id}":        getServerType,
		"GET /load_balancer_types":      loadBalancerTypeShelf.list,
		"GET /load_balancer_types/{id}": loadBalancerTypeShelf.get,
		"GET /images":                   listImages,
		"GET /images/{id}":              imageShelf(images).get,
		"GET /pricing":                  getPricing,

		"POST /servers":                                  withBody(createServer),
		"DELETE /servers/{id}":                           change(deleteServer),
		"POST /servers/{id}/actions/poweron":             change(powerOn),
		"POST /servers/{id}/actions/poweroff":            change(powerOff),
		"POST /servers/{id}/actions/shutdown":            change(shutDown),
		"POST /servers/{id}/actions/reset":               change(reset),
		"POST /servers/{id}/actions/enable_rescue":       change(enableRescue),
		"POST /servers/{id}/actions/disable_rescue":      change(disableRescue),
		"POST /servers/{id}/actions/change_protection":   change(protectServer),
		"POST /servers/{id}/actions/attach_to_network":   change(attachServer),
		"POST /servers/{id}/actions/detach_from_network": change(detachServer),

		"DELETE /primary_ips/{id}": change(deletePrimaryIP),

		"POST /networks":                                withBody(createNetwork),
		"DELETE /networks/{id}":                         change(deleteNetwork),
		"POST /networks/{id}/actions/add_subnet":        change(addSubnet),
		"POST /networks/{id}/actions/delete_subnet":     change(deleteSubnet),
		"POST /networks/{id}/actions/change_protection": change(protect[*network]),

		"POST /firewalls":                                    withBody(createFirewall),
		"DELETE /firewalls/{id}":                             change(deleteFirewall),
		"POST /firewalls/{id}/actions/set_rules":             change(setRules),
		"POST /firewalls/{id}/actions/apply_to_resources":    change(applyFirewall),
		"POST /firewalls/{id}/actions/remove_from_resources": change(removeFirewall),

		"POST /placement_groups":        withBody(createPlacementGroup),
		"DELETE /placement_groups/{id}": change(deletePlacementGroup),

		"POST /ssh_keys":        withBody(createSSHKey),
		"DELETE /ssh_keys/{id}": change(discard[*sshKey]),

		"POST /load_balancers":                                  withBody(createLoadBalancer),
		"DELETE /load_balancers/{id}":                           change(deleteLoadBalancer),
		"POST /load_balancers/{id}/actions/change_protection":   change(protect[*loadBalancer]),
		"POST /load_balancers/{id}/actions/add_service":         change(addService),
		"POST /load_balancers/{id}/actions/update_service":      change(updateService),
		"POST /load_balancers/{id}/actions/delete_service":      change(deleteService),
		"POST /load_balancers/{id}/actions/add_target":          change(addTarget),
		"POST /load_balancers/{id}/actions/remove_target":       change(removeTarget),
		"POST /load_balancers/{id}/actions/attach_to_network":   change(attachLoadBalancer),
		"POST /load_balancers/{id}/actions/detach_from_network": change(detachLoadBalancer),

		"POST /volumes":                                withBody(createVolume),
		"DELETE /volumes/{id}":                         change(deleteVolume),
		"POST /volumes/{id}/actions/detach":            change(detachVolume),
		"POST /volumes/{id}/actions/change_protection": change(protect[*volume]),

		"POST /certificates":        withBody(createCertificate),
		"DELETE /certificates/{id}": change(discard[*certificate]),
	}
	addCommon(r, filter[*server]{"status", func(s *server) string { return s.status }, serverStatuses})
	addCommon(r, filter[*primaryIP]{"ip", (*primaryIP).text, nil})
	addCommon[*network](r)
	addCommon[*firewall](r)
	addCommon(r, filter[*placementGroup]{"type", func(*placementGroup) string { return "spread" }, []string{"spread"}})
	addCommon(r, filter[*sshKey]{"fingerprint", func(k *sshKey) string { return k.fingerprint }, nil})
	addCommon[*loadBalancer](r)
	addCommon(r, filter[*volume]{"status", func(v *volume) string { return v.status }, []string{"available", "creating"}})
	addCommon(r, filter[*certificate]{"type", func(*certificate) string { return "managed" }, []string{"managed", "uploaded"}})
	return r
}

// addCommon adds the routes that are the same for every kind of resource.
func addCommon[T resource](r router, filters ...filter[T]) {
	collection := "/" + plural(kindOf[T]())
	r["GET "+collection] = list(filters)
	r["GET "+collection+"/{id}"] = get[T]
	r["PUT "+collection+"/{id}"] = withBody(update[T])
	if collection != "/ssh_keys" && collection != "/placement_groups" {
		r["GET "+collection+"/{id}/actions"] = listActionsOf[T]
	}
}
